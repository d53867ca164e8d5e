"""An export as one source and one header, alone or in the layout of an ecosystem."""
