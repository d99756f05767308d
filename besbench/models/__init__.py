"""Model specs and back ends: the only place that knows a provider."""
