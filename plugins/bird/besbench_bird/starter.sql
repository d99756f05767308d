-- The starter items' database: a made-up lending library.
CREATE TABLE branch (id INTEGER PRIMARY KEY, name TEXT, opened INTEGER);
CREATE TABLE book (
  id INTEGER PRIMARY KEY,
  title TEXT,
  genre TEXT,
  pages INTEGER,
  branch_id INTEGER REFERENCES branch (id)
);
CREATE TABLE loan (
  id INTEGER PRIMARY KEY,
  book_id INTEGER REFERENCES book (id),
  card INTEGER,
  lent TEXT,
  returned TEXT
);
INSERT INTO branch VALUES (1, 'Harbour', 1962), (2, 'Hilltop', 1998), (3, 'Market', 2015);
INSERT INTO book VALUES
  (1, 'Tides and Ropes', 'travel', 212, 1),
  (2, 'The Quiet Orchard', 'novel', 388, 1),
  (3, 'Bread by Hand', 'cookery', 144, 2),
  (4, 'Salt Roads', 'travel', 305, 2),
  (5, 'A Lamp in Winter', 'novel', 521, 3),
  (6, 'Small Soups', 'cookery', 96, 1),
  (7, 'Paper Bridges', 'novel', 274, 2),
  (8, 'Moss and Stone', 'nature', 180, 1);
INSERT INTO loan VALUES
  (1, 2, 101, '2023-11-20', '2023-12-04'),
  (2, 2, 102, '2024-01-08', '2024-02-10'),
  (3, 1, 101, '2024-02-01', '2024-02-06'),
  (4, 5, 103, '2024-02-14', NULL),
  (5, 3, 101, '2024-03-03', '2024-03-30'),
  (6, 2, 104, '2024-03-15', NULL),
  (7, 7, 102, '2024-04-02', '2024-04-12'),
  (8, 3, 103, '2024-05-09', '2024-05-11'),
  (9, 6, 104, '2023-12-28', '2024-01-05');
