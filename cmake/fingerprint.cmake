# Writes fingerprint.c, with a hash of the content of the files in SOURCES.
set(hashes "")
foreach(source IN LISTS SOURCES)
  file(SHA256 ${source} hash)
  string(APPEND hashes ${hash})
endforeach()
string(SHA256 hash "${hashes}")
string(SUBSTRING ${hash} 0 16 hash)
file(WRITE fingerprint.c
     "#include \"conv/packed.h\"\n\nconst uint64_t cvp_build_fingerprint = 0x${hash}U;\n")
