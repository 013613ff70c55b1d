"""Where a GPU's time goes: by category, operator, shape or kernel, and how far each part is from its roofline."""
