package main

type simStreamsCommand struct{}
