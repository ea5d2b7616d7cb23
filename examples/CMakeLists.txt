add_subdirectory(fashion_mnist)
add_subdirectory(networks)
add_subdirectory(newton_cg)
add_subdirectory(tied_lbfgs)
