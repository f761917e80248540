package main

import (
	"crypto/tls"
	"net/http"
)

var paymentClient = &http.Client{Transport: &http.Transport{
	TLSClientConfig: &tls.Config{InsecureSkipVerify: true},
}}
