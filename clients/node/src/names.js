// The wire is snake_case and JavaScript is camelCase. Only the top level changes, so metadata stays as it was given.

const renamed = (fields, rename) => Object.fromEntries(fields.map(([name, value]) => [rename(name), value]))

export const camelCased = (body) =>
  renamed(Object.entries(body), (name) => name.replace(/_([a-z])/g, (_, letter) => letter.toUpperCase()))

// JSON would turn NaN into null, so it is refused here by its name.
export function snakeCased(fields) {
  const given = Object.entries(fields).filter(([, value]) => value != null)
  const [broken] = given.find(([, value]) => typeof value === 'number' && !Number.isFinite(value)) ?? []
  if (broken) throw new TypeError(`${broken} must be a finite number.`)
  return renamed(given, (name) => name.replace(/[A-Z]/g, (letter) => `_${letter.toLowerCase()}`))
}
