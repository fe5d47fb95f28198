package main

type simGemmCommand struct{}
