# REAL data: cardiovascular mortality and PM2.5 in 2,132 US counties, 1990-2010.
# Commuting in 2011-2015 stands in for all mobility, in every year.
#
# Mortality, PM2.5 and covariates: US EPA; Wyatt, Peterson, Wade, Neas and Rappold (2020), Data in
# Brief 30, doi:10.1016/j.dib.2020.105318. Commuting and shapes: US Census Bureau, with the matrix
# by the epymorph team. The files below are third-party copies.
name: us-cvd
title: Fine particles and cardiovascular deaths in US counties
description: Residents of all ages in the contiguous United States, with commuting for mobility.
credit: >-
  Data: US EPA (Wyatt, Peterson, Wade, Neas and Rappold, 2020), and the US Census Bureau, with the
  commuting matrix by the epymorph team.

downloads:
  # folder: ~/data/us-cvd   # to use copies of your own
  files:
    County_annual_PM25_CMR.csv:
      url: https://raw.githubusercontent.com/causal-machine-learning-lab/meta-em/e52a7bad3404beafd24d99c506d141c1f64356ad/Data/Causal/PM25/County_annual_PM25_CMR.csv
      sha256: 272de383938fa7f81f1e33ee953644397e2420c0073e77e9a569c41601dcf36c
    County_RAW_variables.csv:
      url: https://raw.githubusercontent.com/causal-machine-learning-lab/meta-em/e52a7bad3404beafd24d99c506d141c1f64356ad/Data/Causal/PM25/County_RAW_variables.csv
      sha256: cef62726ad49113712a4cf7b6c972c0d6b7949b2cee40fb2b617396961584b7b
    us_counties_2015_geo.npz:
      url: https://raw.githubusercontent.com/NAU-CCL/Epymorph/ca3520960a2498a1d83084e48366458d0cc8ad42/epymorph/data/geo/us_counties_2015_geo.npz
      sha256: 496cd06cfe7f940344f16b1484469dd15db4295fa7bda7bc6a24658d793c098d
    cb_2019_us_county_20m.zip:
      url: https://raw.githubusercontent.com/samyakshrestha/predicting-life-expectancy/1101fc82e3d20e94fb1c56e1773cba9ba478a5f5/data/shapefiles/cb_2019_us_county_20m.zip
      sha256: 9bc2660365d6687e5d32522ca30e0d76b59855b66f14f6b55da5f67942a6166b

tables:
  - file: County_annual_PM25_CMR.csv
    columns: {pm25: PM2.5}
    crosswalk: &renamed {codes: {46113: 46102}}
  # Census years only. Education is left out, since its column changes meaning after 1990.
  - file: County_RAW_variables.csv
    crosswalk: *renamed
    fill: interpolate
    columns:
      unemployment: "civil_unemploy_{year}"
      income: "median_HH_inc_{year}"
      female_householder: "femaleHH_ns_pct_{year}"
      vacant_homes: "vacant_HHunit_{year}"
      owner_occupied: "owner_occ_pct_{year}"
      poverty: "pctfam_pover_{year}"

columns:
  unit: FIPS
  year: Year
  outcome: CMR
  population: population_2000
  region_prefix: 2
  covariates: [unemployment, income, female_householder, vacant_homes, owner_occupied, poverty,
               healthfac_1999]
outcome: {label: cardiovascular deaths, kind: adjusted_rate, per: 100000}

exposures: {pm25: [pm25]}
units: {pm25: µg/m³}
report_per: {pm25: 10}
labels:
  {FIPS: counties, CMR: cardiovascular mortality,
   pm25: PM2.5, population_2000: population in 2000, unemployment: "% unemployed",
   income: median income, female_householder: "% female householders",
   vacant_homes: "% vacant homes", owner_occupied: "% owning their home", poverty: "% in poverty",
   healthfac_1999: health facilities in 1999,
   01: Alabama, 04: Arizona, 05: Arkansas, 06: California, 08: Colorado, 09: Connecticut,
   10: Delaware, 11: District of Columbia, 12: Florida, 13: Georgia, 16: Idaho, 17: Illinois,
   18: Indiana, 19: Iowa, 20: Kansas, 21: Kentucky, 22: Louisiana, 23: Maine, 24: Maryland,
   25: Massachusetts, 26: Michigan, 27: Minnesota, 28: Mississippi, 29: Missouri, 30: Montana,
   31: Nebraska, 32: Nevada, 33: New Hampshire, 34: New Jersey, 35: New Mexico, 36: New York,
   37: North Carolina, 38: North Dakota, 39: Ohio, 40: Oklahoma, 41: Oregon, 42: Pennsylvania,
   44: Rhode Island, 45: South Carolina, 46: South Dakota, 47: Tennessee, 48: Texas, 49: Utah,
   50: Vermont, 51: Virginia, 53: Washington, 54: West Virginia, 55: Wisconsin, 56: Wyoming}

flows: {file: us_counties_2015_geo.npz, weight: commuters, ids: geoid,
        measures: people, time_away: 0.24}
geometry: {file: cb_2019_us_county_20m.zip, unit: GEOID, name: NAME}

subgroups: [poverty, income]
panel_lags: [6, 8, 10]
policies:
  pm25 standard of 9: {cap: {pm25: 9}}
seed: 1
