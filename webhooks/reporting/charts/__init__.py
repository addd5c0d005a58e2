"""Charts as inline SVG, drawn on the server. A page needs `webhooks/charts.css`, and no script.

Positions are percentages, so a chart fills its box while its text keeps the page's size.
"""

from webhooks.reporting.charts.ranking import Bar, ranking
from webhooks.reporting.charts.timeline import Series, columns, lines

__all__ = ["Bar", "Series", "columns", "lines", "ranking"]
