package main

type simAllreduceCommand struct{}
