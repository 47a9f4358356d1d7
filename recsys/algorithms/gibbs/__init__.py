"""The sampler behind `bayes`, and the summary of its samples."""
