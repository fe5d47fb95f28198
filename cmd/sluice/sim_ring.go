package main

type simRingCommand struct{}
