"""From a name, file or URL to cleaned and split `Interactions`."""
