"""The allocation loop, its policies and the survival model."""
