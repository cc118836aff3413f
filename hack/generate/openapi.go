package main

import (
	"encoding/json"
	"io"
	"log"
	"maps"
	"net/http"
	"os"
	"path/filepath"
	"strings"
)

// schema holds the facts that reflection cannot give.
type schema struct {
	Properties map[string]schema `json:"properties"`
	Items      *schema           `json:"items"`
	Values     *schema           `json:"additionalProperties"`
	Required   []string          `json:"required"`
	Enum       []string          `json:"enum"`
	Default    json.RawMessage   `json:"default"`
	ListType   string            `json:"x-kubernetes-list-type"`
	ListKeys   []string          `json:"x-kubernetes-list-map-keys"`
	MapType    string            `json:"x-kubernetes-map-type"`
}

// loadSchemas returns every schema of every OpenAPI v3 document, by name.
func loadSchemas(source string) map[string]schema {
	schemas := map[string]schema{}
	for _, location := range documents(source) {
		var document struct {
			Components struct{ Schemas map[string]schema }
		}
		check(json.Unmarshal(read(location), &document))
		maps.Copy(schemas, document.Components.Schemas)
	}
	if len(schemas) == 0 {
		log.Fatalf("no schemas in %s", source)
	}
	return schemas
}

func documents(source string) []string {
	if !isURL(source) {
		files, err := filepath.Glob(filepath.Join(source, "*.json"))
		check(err)
		return files
	}
	var index struct {
		Paths map[string]struct{ ServerRelativeURL string }
	}
	check(json.Unmarshal(read(source+"/openapi/v3"), &index))
	var urls []string
	for _, entry := range index.Paths {
		urls = append(urls, source+entry.ServerRelativeURL)
	}
	return urls
}

func isURL(location string) bool {
	return strings.Contains(location, "://")
}

func read(location string) []byte {
	if !isURL(location) {
		data, err := os.ReadFile(location)
		check(err)
		return data
	}
	response, err := http.Get(location)
	check(err)
	defer response.Body.Close()
	if response.StatusCode != http.StatusOK {
		log.Fatalf("GET %s: %s", location, response.Status)
	}
	data, err := io.ReadAll(response.Body)
	check(err)
	return data
}
