// This file runs again for each suite of a shared process, but what it imports runs once.
import "./spare-duckdb.js";
