"""The sections of every report. One that has nothing to show for a run is left out."""

from recsys_flows.report.sections import breakdown, data, quality, samples, sweeps, training

STANDARD = (
    quality.section,
    sweeps.section,
    breakdown.section,
    samples.section,
    training.section,
    data.section,
)
