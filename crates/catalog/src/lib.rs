//! Internal to anylake: catalogs, which turn names into tables.
