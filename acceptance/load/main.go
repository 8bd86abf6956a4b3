// Command load is the benchmark's HTTPS client. It prints how many requests a
// second it gets answered, through the proxy in its environment.
//
//	load URL CONNECTIONS REQUESTS
package main

import (
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"os"
	"strconv"
	"time"

	"golang.org/x/sync/errgroup"
)

func main() {
	if err := run(os.Args[1:]); err != nil {
		fmt.Fprintln(os.Stderr, "load:", err)
		os.Exit(1)
	}
}

func run(args []string) error {
	if len(args) != 3 {
		return errors.New("usage: load URL CONNECTIONS REQUESTS")
	}
	connections, err1 := strconv.Atoi(args[1])
	requests, err2 := strconv.Atoi(args[2])
	if err := errors.Join(err1, err2); err != nil {
		return err
	}
	each := requests / connections
	began := time.Now()
	var group errgroup.Group
	for range connections {
		group.Go(func() error {
			// With HTTP/1.1 and a transport of its own, each worker is one connection.
			client := &http.Client{Transport: &http.Transport{Proxy: proxy, Protocols: onlyHTTP1()}}
			for range each {
				if err := get(client, args[0]); err != nil {
					return err
				}
			}
			return nil
		})
	}
	if err := group.Wait(); err != nil {
		return err
	}
	_, err := fmt.Println(float64(each*connections) / time.Since(began).Seconds())
	return err
}

// proxy prefers BENCH_PROXY, which unlike HTTPS_PROXY also serves a server on loopback.
func proxy(request *http.Request) (*url.URL, error) {
	if address := os.Getenv("BENCH_PROXY"); address != "" {
		return url.Parse(address)
	}
	return http.ProxyFromEnvironment(request)
}

func onlyHTTP1() *http.Protocols {
	var protocols http.Protocols
	protocols.SetHTTP1(true)
	return &protocols
}

func get(client *http.Client, target string) error {
	request, err := http.NewRequest(http.MethodGet, target, nil)
	if err != nil {
		return err
	}
	request.Header.Set("Authorization", "Bearer "+os.Getenv("BENCH_KEY"))
	response, err := client.Do(request)
	if err != nil {
		return err
	}
	defer response.Body.Close()
	if response.StatusCode != http.StatusOK {
		return errors.New(response.Status)
	}
	_, err = io.Copy(io.Discard, response.Body)
	return err
}
