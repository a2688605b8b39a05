// Starts Swagger UI. Ninja's own starter would send the CSRF token in a header that we do not read.
"use strict";

const docs = document.getElementById("docs");

SwaggerUIBundle({
  domNode: docs,
  url: docs.dataset.url,
  deepLinking: true,
  validatorUrl: null,
  requestInterceptor: (request) => {
    request.headers["x-csrf-token"] = docs.dataset.csrfToken;
    if (request.method && request.method !== "GET") request.headers["Content-Type"] = "application/json";
    return request;
  },
});
