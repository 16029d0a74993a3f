"""The proposers of the search for laws."""
