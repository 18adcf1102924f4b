"""The cost model: from issued instructions and their flags to modelled cycles."""
