# PREFIX/bin has the programs, and PREFIX/share/shape the rest. `make install` adds the libraries.
set(home share/shape)
install(TARGETS shape)
install(DIRECTORY configs docs examples slurm DESTINATION ${home} USE_SOURCE_PERMISSIONS
  PATTERN site.sh EXCLUDE)
install(FILES README.md CHANGELOG.md CITATION.cff LICENSE DESTINATION ${home})
install(FILES cmake/installed-env.sh DESTINATION ${home} RENAME env.sh)
install(FILES scripts/completion.sh DESTINATION ${home})
if(SHAPE_COMPUTE)
  install(TARGETS shape_mpi)
endif()

# An upgrade keeps the site's edits.
install(CODE "
  if(NOT EXISTS \"\$ENV{DESTDIR}\${CMAKE_INSTALL_PREFIX}/${home}/slurm/site.sh\")
    file(INSTALL \"${PROJECT_SOURCE_DIR}/slurm/site.sh\" DESTINATION \"\${CMAKE_INSTALL_PREFIX}/${home}/slurm\")
  endif()")
