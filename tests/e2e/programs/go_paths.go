// Calls getppid() along several paths. Before each call, prints Go's own account of the stack.
package main

import (
	"runtime"
	"syscall"
)

//go:noinline
func account() int {
	pcs := make([]uintptr, 100)
	frames := runtime.CallersFrames(pcs[:runtime.Callers(2, pcs)])
	for more := true; more; {
		var frame runtime.Frame
		frame, more = frames.Next()
		print(frame.Function, " ", frame.File, " ", frame.Line, " ", frame.Func == nil, ";")
	}
	println()
	return 0
}

//go:noinline
func mark() int { return account() + syscall.Getppid() }

func folded() int { return mark() + 1 }

func foldedTwice() int {
	return folded() + 1
}

type shape struct{ sides int }

//go:noinline
func (s *shape) area() int { return foldedTwice() * s.sides }

//go:noinline
func recurse(depth int) int {
	var pad [40]int
	if pad[depth] = depth; depth == 0 {
		return mark()
	}
	return recurse(depth-1) + pad[depth/2]
}

var finished = make(chan int)

func worker() { finished <- recurse(30) }

func main() {
	(&shape{3}).area()
	go worker()
	<-finished
}
