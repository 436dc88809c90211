# A wheel gets the Python package and the command. A prefix gets the C++ package and the command.
if(SKBUILD)
  install(FILES python/_tindra_keras_bridge.py python/_tindra_tensorflow.py python/tindra_keras.pth
          DESTINATION .)
  if(TINDRA_BUNDLE)  # The folder that scripts/bundle-libzip has filled.
    install(DIRECTORY ${TINDRA_BUNDLE}/carried/ DESTINATION tindra/lib)
  endif()
  # Code of these is compiled in. fmt's licence asks for no notice in a binary.
  foreach(package nanobind nlohmann-json)
    execute_process(
      COMMAND ${Python_EXECUTABLE} -c
              "import importlib.metadata as m; print(*(f.locate() for f in m.files('${package}') if f.name == 'LICENSE'), sep=';')"
      OUTPUT_VARIABLE licences OUTPUT_STRIP_TRAILING_WHITESPACE)
    install(FILES ${licences} DESTINATION tindra/lib/licenses/${package})
  endforeach()
  set(command_folder ${SKBUILD_SCRIPTS_DIR})
else()
  include(CMakePackageConfigHelpers)
  include(GNUInstallDirs)
  set(command_folder ${CMAKE_INSTALL_BINDIR})
  set(package_folder ${CMAKE_INSTALL_LIBDIR}/cmake/tindra)
  install(TARGETS tindra EXPORT tindra-targets INCLUDES DESTINATION ${CMAKE_INSTALL_INCLUDEDIR})
  install(DIRECTORY include/tindra TYPE INCLUDE)
  install(EXPORT tindra-targets NAMESPACE tindra:: DESTINATION ${package_folder})
  write_basic_package_version_file(tindra-config-version.cmake COMPATIBILITY SameMinorVersion)
  install(FILES cmake/tindra-config.cmake ${PROJECT_BINARY_DIR}/tindra-config-version.cmake
          DESTINATION ${package_folder})
endif()

if(TINDRA_CLI)
  install(TARGETS tindra_cli DESTINATION ${command_folder})
endif()
