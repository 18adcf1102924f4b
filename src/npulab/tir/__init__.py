"""The one reader of TileLang's IR."""
