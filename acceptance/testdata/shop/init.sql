create table items (name text primary key);
