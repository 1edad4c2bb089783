"""How the notebook shows things: tables and figures. Also its set-up."""
