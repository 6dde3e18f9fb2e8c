# Prints C that compiles only if the package's types are laid out as the headers'.
using SmallNN

assert(condition) = println("_Static_assert($condition, \"\");")

println("#include <smallnn/ensemble.h>\n#include <smallnn/jit.h>")
for name in names(SmallNN; all = true)
    occursin(r"^C[A-Z][a-z]", String(name)) || continue
    type = getfield(SmallNN, name)
    c_name = "snn" * lowercase(replace(String(name)[2:end], r"(?=[A-Z])" => "_"))
    assert("sizeof($c_name) == $(sizeof(type))")
    for (i, field) in enumerate(fieldnames(type))
        assert("offsetof($c_name, $field) == $(fieldoffset(type, i))")
        assert("sizeof((($c_name *)0)->$field) == $(sizeof(fieldtype(type, i)))")
    end
    # A field that hides in the padding is missing from this initializer.
    values = [isstructtype(field) ? "{0}" : "0" for field in fieldtypes(type)]
    println("$c_name every_field_of_$c_name = {$(join(values, ", "))};")
end

for (enum, prefix) in (SmallNN.Status => "", SmallNN.Role => "ROLE_", SmallNN.Entry => "ENTRY_",
                       SmallNN.Contents => ""), value in instances(enum)
    assert("SNN_$prefix$value == $(Int(value))")
end
for (i, target) in enumerate(SmallNN.TARGETS)
    assert("SNN_TARGET_$(uppercase(String(target))) == $(i - 1)")
end
assert("SNN_ROWS == $(SmallNN.ROWS) && SNN_TIME == $(SmallNN.TIME)")
