-- The application still reads this column, so it never becomes ready. Version 1 cannot run without it either.
ALTER TABLE orders DROP COLUMN address;
