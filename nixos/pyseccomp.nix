# The one dependency that nixpkgs lacks.
{
  lib,
  buildPythonPackage,
  fetchPypi,
  pkgs,
  setuptools,
}:

buildPythonPackage rec {
  pname = "pyseccomp";
  version = "0.1.2";
  pyproject = true;

  src = fetchPypi {
    inherit pname version;
    hash = "sha256-DVTvrPcb2kvf0hIz9URLcwy+z1k9YC95bmQSqGgiWL0=";
  };

  build-system = [ setuptools ];

  # It would search for both libraries with ldconfig, which knows nothing on NixOS.
  postPatch = ''
    substituteInPlace pyseccomp.py \
      --replace-fail 'ctypes.util.find_library("c")' '"libc.so.6"' \
      --replace-fail 'ctypes.util.find_library("seccomp")' \
        '"${lib.getLib pkgs.libseccomp}/lib/libseccomp.so.2"'
  '';

  pythonImportsCheck = [ "pyseccomp" ];

  meta.license = lib.licenses.mit;
}
