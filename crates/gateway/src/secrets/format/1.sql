-- `sealed` is a format byte, a nonce, and JSON encrypted with the owner and id as associated data.
-- The gateway's own keys have the empty owner.
CREATE TABLE secrets (
    owner TEXT NOT NULL,
    id TEXT NOT NULL,
    sealed BLOB NOT NULL,
    PRIMARY KEY (owner, id)
) STRICT, WITHOUT ROWID;
