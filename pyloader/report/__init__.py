"""One HTML page that shows a model, a validation or an evaluation, and needs no network."""
