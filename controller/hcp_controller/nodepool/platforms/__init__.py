"""Machine templates, one builder for each platform."""
