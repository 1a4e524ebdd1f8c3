//go:build !linux

package wal

func stopReadAhead(File) {}
