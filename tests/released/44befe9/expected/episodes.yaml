standard:
  arguments: {workload: synthetic, episodes: 2, seed: 0}
  results:
    fair:
      mean_job_duration_s: 60.1214725
      utilisation: 0.6263292095941688
      decisions: 7454
      stalled: 0
      truncated: 0
      parameters: {}
      episodes: 200:6156e714c3 200:1729fa484d
    fifo:
      mean_job_duration_s: 368.1214775
      utilisation: 0.7027637007934545
      decisions: 7050
      stalled: 0
      truncated: 0
      parameters: {}
      episodes: 200:b6b875e676 200:fe0aae7cc0
    random:
      mean_job_duration_s: 90.721195
      utilisation: 0.603139741209092
      decisions: 11228
      stalled: 0
      truncated: 0
      parameters: {}
      episodes: 200:a84b65e528 200:28a959629d
    weighted-fair:
      mean_job_duration_s: 59.266467500000005
      utilisation: 0.6251867646993026
      decisions: 7538
      stalled: 0
      truncated: 0
      parameters: {alpha: 0.25}
      episodes: 200:d9144991fd 200:a1111a0559
    sjf:
      mean_job_duration_s: 216.8535075
      utilisation: 0.6962559399974888
      decisions: 7024
      stalled: 0
      truncated: 0
      parameters: {}
      episodes: 200:12f18a1905 200:02fec6ea8e
    sjf-capped:
      mean_job_duration_s: 54.3409475
      utilisation: 0.6544128285512298
      decisions: 7140
      stalled: 0
      truncated: 0
      parameters: {c: 15.0, p: 0.25}
      episodes: 200:82903c4f79 200:cb744b1a57
    weighted-fair:alpha=-1:
      mean_job_duration_s: 69.3055075
      utilisation: 0.6123005798196268
      decisions: 7517
      stalled: 0
      truncated: 0
      parameters: {alpha: -1.0}
      episodes: 200:85e45322c8 200:57f2cb5235
    sjf-capped:c=4,p=0.75:
      mean_job_duration_s: 66.310935
      utilisation: 0.6592194278052259
      decisions: 6930
      stalled: 0
      truncated: 0
      parameters: {c: 4.0, p: 0.75}
      episodes: 200:61ef6aa797 200:5003a85dd4
overloaded:
  arguments: {workload: synthetic, episodes: 2, seed: 1, num_executors: 10, job_arrival_cap: 120, load: 6}
  results:
    fair:
      mean_job_duration_s: 1971.3320750000003
      utilisation: 0.9895774846976539
      decisions: 2470
      stalled: 0
      truncated: 0
      parameters: {}
      episodes: 120:f9fc6f566e 120:39d54ce967
    fifo:
      mean_job_duration_s: 2657.484754166667
      utilisation: 0.9351042672664746
      decisions: 4026
      stalled: 0
      truncated: 0
      parameters: {}
      episodes: 120:449768340c 120:33f6ce1575
    random:
      mean_job_duration_s: 4140.8628499999995
      utilisation: 0.9555437286651578
      decisions: 2632
      stalled: 0
      truncated: 0
      parameters: {}
      episodes: 120:e6da055206 120:01daef5858
    weighted-fair:
      mean_job_duration_s: 1977.7658708333333
      utilisation: 0.9902439092998432
      decisions: 2497
      stalled: 0
      truncated: 0
      parameters: {alpha: 0.25}
      episodes: 120:227efd9871 120:74344b7c71
    sjf:
      mean_job_duration_s: 1091.6325208333333
      utilisation: 0.9295179899043723
      decisions: 3953
      stalled: 0
      truncated: 0
      parameters: {}
      episodes: 120:fa29179894 120:4c3cfcd08f
    sjf-capped:
      mean_job_duration_s: 1087.0798166666668
      utilisation: 0.9306999422340361
      decisions: 3947
      stalled: 0
      truncated: 0
      parameters: {c: 15.0, p: 0.25}
      episodes: 120:ba52f2c35d 120:4c3cfcd08f
    weighted-fair:alpha=-1:
      mean_job_duration_s: 1973.2874499999998
      utilisation: 0.9840814754900855
      decisions: 2592
      stalled: 0
      truncated: 0
      parameters: {alpha: -1.0}
      episodes: 120:c7169fe4cf 120:588e111e9f
    sjf-capped:c=4,p=0.75:
      mean_job_duration_s: 847.4558083333334
      utilisation: 0.9695433477486075
      decisions: 3843
      stalled: 0
      truncated: 0
      parameters: {c: 4.0, p: 0.75}
      episodes: 120:28b0dbf420 120:7d4ee002f0
batch:
  arguments: {workload: synthetic, episodes: 3, seed: 2, num_initial_jobs: 40, job_arrival_cap: 40, job_arrival_rate: 0}
  results:
    fair:
      mean_job_duration_s: 228.38643333333334
      utilisation: 0.888329954776879
      decisions: 2018
      stalled: 0
      truncated: 0
      parameters: {}
      episodes: 40:fd6bbcee49 40:00d1def522 40:c103fc1f1d
    fifo:
      mean_job_duration_s: 556.9895666666667
      utilisation: 0.7173397856076887
      decisions: 2244
      stalled: 0
      truncated: 0
      parameters: {}
      episodes: 40:aa8bea8c55 40:3fd3464931 40:0f9256d4a1
    random:
      mean_job_duration_s: 444.994825
      utilisation: 0.8789437816359459
      decisions: 2233
      stalled: 0
      truncated: 0
      parameters: {}
      episodes: 40:97b7732669 40:d8b1c95b0e 40:25c61e82c5
    weighted-fair:
      mean_job_duration_s: 237.35001666666665
      utilisation: 0.9262255577927512
      decisions: 2015
      stalled: 0
      truncated: 0
      parameters: {alpha: 0.25}
      episodes: 40:feb559f6a4 40:77a4f56ac1 40:858326cbcf
    sjf:
      mean_job_duration_s: 425.86582500000003
      utilisation: 0.7190582124641655
      decisions: 2237
      stalled: 0
      truncated: 0
      parameters: {}
      episodes: 40:7fdea1092e 40:5f6ec00634 40:569150eb16
    sjf-capped:
      mean_job_duration_s: 201.6279166666667
      utilisation: 0.885806378620162
      decisions: 2246
      stalled: 0
      truncated: 0
      parameters: {c: 15.0, p: 0.25}
      episodes: 40:e6d21ec153 40:69d3468904 40:fea0224557
    weighted-fair:alpha=-1:
      mean_job_duration_s: 204.802725
      utilisation: 0.8530010768517124
      decisions: 2247
      stalled: 0
      truncated: 0
      parameters: {alpha: -1.0}
      episodes: 40:590818806a 40:d57d82c033 40:7a938eb1e1
    sjf-capped:c=4,p=0.75:
      mean_job_duration_s: 173.15841666666665
      utilisation: 0.956892132309383
      decisions: 2006
      stalled: 0
      truncated: 0
      parameters: {c: 4.0, p: 0.75}
      episodes: 40:0ec71968e7 40:fccd067e3e 40:e24df12ed4
time_limit:
  arguments: {workload: synthetic, episodes: 6, seed: 3, job_arrival_cap: null, mean_time_limit: 600000.0}
  results:
    fair:
      mean_job_duration_s: 57.12281954348121
      utilisation: 0.6261058346969701
      decisions: 3062
      stalled: 0
      truncated: 4
      parameters: {}
      episodes: 26:7515c0c793 25:f6b3ef8bf6 84:2afe7d6ee2 4:f09960ee95 27:39d36fa53e 14:83ea71d3be
    fifo:
      mean_job_duration_s: 85.76703912766244
      utilisation: 0.6239877075388409
      decisions: 2368
      stalled: 0
      truncated: 5
      parameters: {}
      episodes: 26:53c9916aca 25:37e3babba4 84:172eede169 4:d9fa110db8 27:cbacdf97f7 14:016d48777d
    random:
      mean_job_duration_s: 73.89849678266178
      utilisation: 0.6066182373712317
      decisions: 4437
      stalled: 0
      truncated: 4
      parameters: {}
      episodes: 26:8a46998c93 25:1bfe63eecc 84:1d7045b32c 4:07b46bbd95 27:d0bda0ae13 14:c3e1b81139
    weighted-fair:
      mean_job_duration_s: 55.606137756071085
      utilisation: 0.6352676328820394
      decisions: 3106
      stalled: 0
      truncated: 4
      parameters: {alpha: 0.25}
      episodes: 26:892ea6ab62 25:0df20e1003 84:47a17ac603 4:41f2e555f9 27:5d008182ec 14:f18ff48efc
    sjf:
      mean_job_duration_s: 65.68558175824175
      utilisation: 0.564025321429345
      decisions: 2607
      stalled: 0
      truncated: 5
      parameters: {}
      episodes: 26:79b2724b53 25:1f0e926427 84:d20fa450e2 4:5ede75f7f8 27:ae2914bb18 14:eab4f32e0c
    sjf-capped:
      mean_job_duration_s: 49.98225086962421
      utilisation: 0.6470887725534287
      decisions: 2951
      stalled: 0
      truncated: 4
      parameters: {c: 15.0, p: 0.25}
      episodes: 26:f8ab176ad4 25:67e1f61b8f 84:ec11054b9e 4:fc88023f9f 27:00ee7364c4 14:f69f9dd8f6
    weighted-fair:alpha=-1:
      mean_job_duration_s: 65.00466552706553
      utilisation: 0.5964588596812536
      decisions: 2987
      stalled: 0
      truncated: 4
      parameters: {alpha: -1.0}
      episodes: 26:7ac8400a7b 25:76b513d4dc 84:26f355607b 4:99744ab5d6 27:01693ae8cf 14:862d1da0d0
    sjf-capped:c=4,p=0.75:
      mean_job_duration_s: 62.30153958621625
      utilisation: 0.6605177952266449
      decisions: 2884
      stalled: 0
      truncated: 4
      parameters: {c: 4.0, p: 0.75}
      episodes: 26:f6791448a7 25:d1cc341eba 84:425ec2566c 4:e679fd756e 27:2a65413b7a 14:4c18fad7d2
200_executors:
  arguments: {workload: synthetic, episodes: 3, seed: 4, num_executors: 200, job_arrival_cap: 40, load: 0.9}
  results:
    fair:
      mean_job_duration_s: 46.266
      utilisation: 0.655520672144398
      decisions: 2437
      stalled: 0
      truncated: 0
      parameters: {}
      episodes: 40:2e9e091cdc 40:68744b687f 40:f24c113e7a
    fifo:
      mean_job_duration_s: 315.19455
      utilisation: 0.4919885732638314
      decisions: 2222
      stalled: 0
      truncated: 0
      parameters: {}
      episodes: 40:bce9ae9d3e 40:763a005d31 40:c9d0146479
    random:
      mean_job_duration_s: 66.6993
      utilisation: 0.623989069428188
      decisions: 4387
      stalled: 0
      truncated: 0
      parameters: {}
      episodes: 40:4d961e331c 40:c4fccc344e 40:697a9e7aef
    weighted-fair:
      mean_job_duration_s: 45.01094166666667
      utilisation: 0.6716107749913146
      decisions: 2475
      stalled: 0
      truncated: 0
      parameters: {alpha: 0.25}
      episodes: 40:9644e4326c 40:7dbe6a4b79 40:6e6080f784
    sjf:
      mean_job_duration_s: 265.97385
      utilisation: 0.4904117121253986
      decisions: 2223
      stalled: 0
      truncated: 0
      parameters: {}
      episodes: 40:b81a9004fd 40:4857c05147 40:5e9ce54059
    sjf-capped:
      mean_job_duration_s: 49.55008333333333
      utilisation: 0.7001957566063552
      decisions: 2250
      stalled: 0
      truncated: 0
      parameters: {c: 15.0, p: 0.25}
      episodes: 40:76734d18ad 40:580f151a11 40:619a5f4219
    weighted-fair:alpha=-1:
      mean_job_duration_s: 55.13491666666666
      utilisation: 0.5929336550554637
      decisions: 2520
      stalled: 0
      truncated: 0
      parameters: {alpha: -1.0}
      episodes: 40:31b1a179e2 40:311bf62adf 40:4dc1e594e9
    sjf-capped:c=4,p=0.75:
      mean_job_duration_s: 82.90820000000001
      utilisation: 0.660716117192659
      decisions: 2106
      stalled: 0
      truncated: 0
      parameters: {c: 4.0, p: 0.75}
      episodes: 40:efd745da22 40:cc0528c9c8 40:6584e7659e
no_delays:
  arguments: {workload: synthetic, episodes: 3, seed: 5, num_executors: 7, job_arrival_cap: 15, moving_delay: 0,
    warmup_delay: 0}
  results:
    fair:
      mean_job_duration_s: 678.1714444444445
      utilisation: 0.9377925225625323
      decisions: 608
      stalled: 0
      truncated: 0
      parameters: {}
      episodes: 15:c87b0cd757 15:64b0c0aca6 15:b3ec28f4f5
    fifo:
      mean_job_duration_s: 704.6258666666666
      utilisation: 0.9831145205678288
      decisions: 751
      stalled: 0
      truncated: 0
      parameters: {}
      episodes: 15:7073dbbb0a 15:f7f9b9da1b 15:e0b26161a5
    random:
      mean_job_duration_s: 1042.1412222222223
      utilisation: 0.9827001803898053
      decisions: 657
      stalled: 0
      truncated: 0
      parameters: {}
      episodes: 15:94c592f7ca 15:068bb9f8ca 15:8bb775c344
    weighted-fair:
      mean_job_duration_s: 706.9731999999999
      utilisation: 0.9536404515961809
      decisions: 641
      stalled: 0
      truncated: 0
      parameters: {alpha: 0.25}
      episodes: 15:05b6f29c5e 15:60b8077dbe 15:3d0ece9f7c
    sjf:
      mean_job_duration_s: 398.3037111111111
      utilisation: 0.9830903970790515
      decisions: 746
      stalled: 0
      truncated: 0
      parameters: {}
      episodes: 15:ef3fc54d5b 15:4c165d59ea 15:c7cd766349
    sjf-capped:
      mean_job_duration_s: 398.3037111111111
      utilisation: 0.9830903970790515
      decisions: 746
      stalled: 0
      truncated: 0
      parameters: {c: 15.0, p: 0.25}
      episodes: 15:ef3fc54d5b 15:4c165d59ea 15:c7cd766349
    weighted-fair:alpha=-1:
      mean_job_duration_s: 615.6818666666667
      utilisation: 0.9170472061062354
      decisions: 672
      stalled: 0
      truncated: 0
      parameters: {alpha: -1.0}
      episodes: 15:d27e86fc76 15:bab3629601 15:e933b61319
    sjf-capped:c=4,p=0.75:
      mean_job_duration_s: 383.1300222222222
      utilisation: 0.9904334611215267
      decisions: 724
      stalled: 0
      truncated: 0
      parameters: {c: 4.0, p: 0.75}
      episodes: 15:1c167c3190 15:2d9b3712e4 15:c453a52710
ties:
  arguments: {workload: workload.json, episodes: 3, seed: 6, num_initial_jobs: 12, load: 1.2}
  results:
    fair:
      mean_job_duration_s: 98.47709833333333
      utilisation: 0.9594440606192493
      decisions: 1780
      stalled: 0
      truncated: 0
      parameters: {}
      episodes: 200:090073c561 200:d6cb0c5c8e 200:a1f5125414
    fifo:
      mean_job_duration_s: 241.36759833333335
      utilisation: 0.7185857666599462
      decisions: 3873
      stalled: 0
      truncated: 0
      parameters: {}
      episodes: 200:9f42edf207 200:c95e312f9e 200:21a2ac3025
    random:
      mean_job_duration_s: 180.431515
      utilisation: 0.8915715276203944
      decisions: 1905
      stalled: 0
      truncated: 0
      parameters: {}
      episodes: 200:b6962e75a7 200:bbef5f2089 200:97898cd924
    weighted-fair:
      mean_job_duration_s: 98.48018166666667
      utilisation: 0.9597945621394408
      decisions: 1787
      stalled: 0
      truncated: 0
      parameters: {alpha: 0.25}
      episodes: 200:5fc3ed33de 200:6248d6cb34 200:99d8cd3710
    sjf:
      mean_job_duration_s: 122.91959833333334
      utilisation: 0.7212448942484627
      decisions: 3745
      stalled: 0
      truncated: 0
      parameters: {}
      episodes: 200:8a4f9ce4b9 200:d0d3b5331e 200:2844617a4c
    sjf-capped:
      mean_job_duration_s: 113.85634833333334
      utilisation: 0.7352563066818578
      decisions: 3751
      stalled: 0
      truncated: 0
      parameters: {c: 15.0, p: 0.25}
      episodes: 200:933c61916c 200:2ac7cc1a8d 200:088c5627b7
    weighted-fair:alpha=-1:
      mean_job_duration_s: 98.50809833333334
      utilisation: 0.9485581849290088
      decisions: 1788
      stalled: 0
      truncated: 0
      parameters: {alpha: -1.0}
      episodes: 200:aa0cc2e1ae 200:b31842b5c4 200:557d73afc9
    sjf-capped:c=4,p=0.75:
      mean_job_duration_s: 60.072681666666675
      utilisation: 0.950637852892798
      decisions: 1778
      stalled: 0
      truncated: 0
      parameters: {c: 4.0, p: 0.75}
      episodes: 200:28cbca3937 200:8ce6d300b7 200:bec7d255ec
recorded:
  arguments: {workload: workload.json, episodes: 3, seed: 7, arrivals: recorded}
  results:
    fair:
      mean_job_duration_s: 9.82857142857143
      utilisation: 0.3972541507024266
      decisions: 111
      stalled: 0
      truncated: 0
      parameters: {}
      episodes: 7:7946bc9773 7:3b2d7735fc 7:04f02d6077
    fifo:
      mean_job_duration_s: 11.492857142857142
      utilisation: 0.4411877394636015
      decisions: 135
      stalled: 0
      truncated: 0
      parameters: {}
      episodes: 7:1d85d44241 7:1d85d44241 7:1d85d44241
    random:
      mean_job_duration_s: 12.411904761904763
      utilisation: 0.4089215749940472
      decisions: 114
      stalled: 0
      truncated: 0
      parameters: {}
      episodes: 7:2792860750 7:2c95d78ead 7:b478fe0ec8
    weighted-fair:
      mean_job_duration_s: 9.630952380952381
      utilisation: 0.40772669220945085
      decisions: 105
      stalled: 0
      truncated: 0
      parameters: {alpha: 0.25}
      episodes: 7:104e35c9f8 7:d3b5480bb4 7:1c43ebf947
    sjf:
      mean_job_duration_s: 8.964285714285714
      utilisation: 0.4402298850574713
      decisions: 135
      stalled: 0
      truncated: 0
      parameters: {}
      episodes: 7:9f76cab32b 7:9f76cab32b 7:9f76cab32b
    sjf-capped:
      mean_job_duration_s: 8.416666666666666
      utilisation: 0.432
      decisions: 132
      stalled: 0
      truncated: 0
      parameters: {c: 15.0, p: 0.25}
      episodes: 7:c78b191775 7:eb8014e3dc 7:eb8014e3dc
    weighted-fair:alpha=-1:
      mean_job_duration_s: 10.607142857142858
      utilisation: 0.407088122605364
      decisions: 105
      stalled: 0
      truncated: 0
      parameters: {alpha: -1.0}
      episodes: 7:bdd20e07ec 7:b2b59e2d14 7:cc3d22c02e
    sjf-capped:c=4,p=0.75:
      mean_job_duration_s: 9.788095238095236
      utilisation: 0.40304761904761904
      decisions: 102
      stalled: 0
      truncated: 0
      parameters: {c: 4.0, p: 0.75}
      episodes: 7:1dbde471ad 7:98884c0f76 7:57aee6bd3d
