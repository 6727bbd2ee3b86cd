"""The probe, answered at once."""

from dataclasses import replace

from cogdx.jobs.kinds import probe

KIND = replace(probe.KIND, name="glance", route="glances", immediate=True)
