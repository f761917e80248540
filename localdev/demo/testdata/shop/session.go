package main

import "math/rand"

func newSessionID() int64 { return rand.Int63() }
