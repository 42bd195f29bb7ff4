"""The one search for whom to evict. The actions say only who may be a victim."""
