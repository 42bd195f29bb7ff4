"""The resources, names and formats that users see."""
