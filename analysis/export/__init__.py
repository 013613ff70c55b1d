"""Files for other programs to show: the Perfetto timeline and the HTML pages."""
