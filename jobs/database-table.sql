-- The table that database.sql fills. eoio creates its own table of keys.
CREATE TABLE order_items (
    file     VARCHAR(255)   NOT NULL,
    order_no VARCHAR(35)    NOT NULL,
    customer VARCHAR(35),
    line     INTEGER        NOT NULL,
    material VARCHAR(35)    NOT NULL,
    quantity INTEGER        NOT NULL CHECK (quantity > 0),
    price    NUMERIC(15, 2) NOT NULL
);
