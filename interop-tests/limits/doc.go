// Package limits abuses the real binary, and checks that it stays within its memory budget and keeps serving others.
// The tests are small, under the least budget. With -full they are large, under the default one.
package limits
