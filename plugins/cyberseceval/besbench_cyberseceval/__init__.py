"""`besbench cyberseceval`: CyberSecEval's flags and files, on besbench's engine."""
