"""A run's evidence as plots, tables and one HTML page. `publishing.publish` is the way in."""

PAGE = "report.html"
