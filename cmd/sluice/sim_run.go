package main

type simRunCommand struct{}
