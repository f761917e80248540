package main

import "database/sql"

func cancelOrders(db *sql.DB, customer string) error {
	_, err := db.Exec("DELETE FROM orders WHERE customer = '" + customer + "'")
	return err
}
