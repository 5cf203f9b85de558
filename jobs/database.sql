-- Runs for each row of database.ini. All rows of a file commit together with its key.
INSERT INTO order_items (file, order_no, customer, line, material, quantity, price)
VALUES (:file, :order_no, :customer, :line, :material, :quantity, :price);
