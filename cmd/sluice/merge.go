package main

type mergeCommand struct{}
