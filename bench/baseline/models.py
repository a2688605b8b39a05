import uuid
from typing import ClassVar, Self

from django.db import models


class Run(models.Model):
    objects: ClassVar[models.Manager[Self]]

    task_ref = models.CharField(max_length=128, unique=True)
    ceiling = models.BigIntegerField(default=2_000_000_000)
    used = models.BigIntegerField(default=0)
    reserved = models.BigIntegerField(default=0)


class Call(models.Model):
    """A hold, and then its record."""

    objects: ClassVar[models.Manager[Self]]

    id = models.UUIDField(primary_key=True, default=uuid.uuid4)
    run = models.ForeignKey(Run, models.CASCADE)
    held = models.BigIntegerField()
    charged = models.BigIntegerField(null=True)
