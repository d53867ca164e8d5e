"""Measuring how good a model is: against labels, against a reference, and layer by layer."""
