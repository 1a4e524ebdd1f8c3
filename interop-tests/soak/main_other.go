//go:build !linux

package main

import "log"

func main() { log.Fatal("the soak needs Linux: it reads the broker's memory from /proc") }
