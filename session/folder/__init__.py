"""Records a running service into a folder of segments, for as long as it runs."""
