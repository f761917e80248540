// Shop is the project that `make demo` scans. Its flaws are on purpose.
package main

import (
	"fmt"
	"log"
	"net/http"
)

func main() {
	http.HandleFunc("/session", func(w http.ResponseWriter, _ *http.Request) {
		fmt.Fprintln(w, newSessionID())
	})
	log.Fatal(http.ListenAndServe("127.0.0.1:8000", nil))
}
