// Package apicheck has only a test, which holds the module's exported API to
// the listing in api.txt.
package apicheck
