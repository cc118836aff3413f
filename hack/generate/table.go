package main

import (
	"encoding/json"
	"log"
	"reflect"
	"slices"
	"strings"
)

// scalars are the structs that JSON carries as a string or a number.
var scalars = map[string]string{
	"IntOrString": "intorstring", "MicroTime": "microtime", "Quantity": "quantity", "Time": "time",
}

// shapes are the other structs that write their own JSON.
var shapes = map[string]string{
	"FieldsV1": "raw", "JSON": "raw", "RawExtension": "raw\tatomic",
	"JSONSchemaPropsOrArray": "union", "JSONSchemaPropsOrBool": "union", "JSONSchemaPropsOrStringArray": "union",
}

type table struct {
	published map[string]schema
	kinds     map[string]string
	blocks    map[string]string
}

func openAPIName(t reflect.Type) string {
	return "io.k8s." + strings.ReplaceAll(strings.TrimPrefix(t.PkgPath(), "k8s.io/"), "/", ".") + "." + t.Name()
}

// words is one line of the table.
type words []string

func (w *words) flag(name string, set bool) {
	if set {
		*w = append(*w, name)
	}
}

func (w *words) fact(name string, values ...string) {
	value := strings.Join(values, ",")
	if strings.ContainsAny(value, "\t\n") {
		log.Fatalf("the table cannot hold %s=%q", name, value)
	}
	w.flag(name+"="+value, value != "")
}

// define adds a struct's block, and those of the structs that it refers to.
func (tb table) define(t reflect.Type) {
	name := openAPIName(t)
	if _, seen := tb.blocks[name]; seen {
		return
	}
	tb.blocks[name] = ""
	published, found := tb.published[name]
	shape, special := shapes[t.Name()]
	if !found || (!special && t.Implements(reflect.TypeFor[json.Marshaler]())) {
		log.Fatalf("%s is not published, or writes JSON in an unknown way", name)
	}
	header := words{name}
	header.fact("kind", tb.kinds[name])
	header.flag("atomic", published.MapType == "atomic")
	header.flag(shape, special)
	lines := []string{strings.Join(header, "\t")}
	if !strings.HasPrefix(shape, "raw") {
		lines = append(lines, tb.fields(t, t, "")...)
	}
	tb.blocks[name] = strings.Join(lines, "\n") + "\n"
}

// fields returns a line for each field of t, which is owner or a struct that owner inlines under
// the protobuf numbers in prefix.
func (tb table) fields(owner, t reflect.Type, prefix string) (lines []string) {
	published := tb.published[openAPIName(owner)]
	for i := range t.NumField() {
		field := t.Field(i)
		options := strings.Split(field.Tag.Get("json"), ",")
		name, number := options[0], "-"
		if wire := strings.Split(field.Tag.Get("protobuf"), ","); len(wire) > 1 && prefix != "-." {
			number = prefix + wire[1]
		}
		if name == "" && field.Anonymous {
			lines = append(lines, tb.fields(owner, field.Type, number+".")...)
			continue
		}
		if name == "" {
			name = field.Name
		}
		property := published.Properties[name]
		line := words{" " + name, number, tb.typeOf(field.Type, owner)}
		line.flag("omitempty", slices.Contains(options[1:], "omitempty"))
		line.flag("omitzero", slices.Contains(options[1:], "omitzero"))
		line.flag("required", slices.Contains(published.Required, name))
		line.fact("default", string(property.Default))
		line.fact("list", property.ListType)
		line.fact("keys", property.ListKeys...)
		line.fact("map", property.MapType)
		line.fact("patch", field.Tag.Get("patchStrategy"))
		line.fact("mergekey", field.Tag.Get("patchMergeKey"))
		line.fact("enum", property.innermost().Enum...)
		lines = append(lines, strings.Join(line, "\t"))
	}
	return lines
}

func (s schema) innermost() schema {
	for _, element := range []*schema{s.Items, s.Values} {
		if element != nil {
			return element.innermost()
		}
	}
	return s
}

func (tb table) typeOf(t, owner reflect.Type) string {
	switch t.Kind() {
	case reflect.Pointer:
		return "*" + tb.typeOf(t.Elem(), owner)
	case reflect.Map:
		return "{}" + tb.typeOf(t.Elem(), owner)
	case reflect.Slice:
		if t.Elem().Kind() == reflect.Uint8 {
			return "bytes"
		}
		return "[]" + tb.typeOf(t.Elem(), owner)
	case reflect.Struct:
		if scalar, found := scalars[t.Name()]; found {
			return scalar
		}
		tb.define(t)
		if t.PkgPath() == owner.PkgPath() {
			return t.Name()
		}
		return openAPIName(t)
	case reflect.Bool, reflect.Float64, reflect.Int32, reflect.Int64, reflect.String:
		return t.Kind().String()
	}
	log.Fatalf("%s has a field of the unsupported type %s", owner, t)
	return ""
}
