CREATE TABLE orders (id serial PRIMARY KEY, address text NOT NULL);
